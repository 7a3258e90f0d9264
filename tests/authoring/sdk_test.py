"""Settings and answers in the Python SDK, against the bindings of the `scale` and `admit` hooks."""

import unittest
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from berm import Facts, Finding, _abi, admit, lifetime, rollback, scale, settings
from wit_world.exports import admit as admit_wit
from wit_world.exports import scale as wit


@dataclass
class Rule:
    max_wait: timedelta


@dataclass
class Settings:
    count: int
    on: bool = False
    name: str | None = None
    rules: list[Rule] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)


read = settings.reader(Settings)


class Tests(unittest.TestCase):
    def test_settings_are_read_as_people_write_them(self):
        written = {"count": "3", "on": "true", "name": 7, "rules": {"maxWait": "1m30.5s"}, "weights": None}
        self.assertEqual(read(written, ""), Settings(3, True, "7", [Rule(timedelta(seconds=90.5))]))

    def test_a_mistake_in_settings_is_named_with_its_place(self):
        for written, path, message in [
            ({}, "", "missing key `count`"),
            ({"cuont": 1}, "/cuont", "unknown key `cuont`"),
            ({"count": 1.5}, "/count", "expected a whole number"),
            ({"count": 1, "name": 1.1}, "/name", "put it in quotes"),
            ({"count": True}, "/count", "expected a whole number"),
            ({"count": 1, "rules": [{"maxWait": 0}, {"maxWait": 30}]}, "/rules/1/maxWait", "a duration"),
            ({"count": 1, "weights": {"a/b": "nan"}}, "/weights/a~1b", "expected a number"),
            ([], "", "expected keys and values"),
        ]:
            with self.subTest(written), self.assertRaisesRegex(Finding, message) as caught:
                read(written, "")
            self.assertEqual(caught.exception.path, path)

    def test_a_type_that_settings_cannot_hold_is_refused(self):
        self.assertRaisesRegex(TypeError, "cannot hold", settings.reader, set[str])

    def test_times_are_lifted(self):
        lifted = _abi.lifter(list[scale.WarmUp])([wit.WarmUp(at=86_400_000, took=1500)])
        self.assertEqual(lifted, [scale.WarmUp(datetime(1970, 1, 2, tzinfo=UTC), timedelta(seconds=1.5))])

    def test_a_fact_is_json_text_in_the_dict_and_a_value_as_a_property(self):
        facts = _abi.lifter(Facts)([("disruption", '"Evicted"')])
        self.assertEqual((facts, facts.disruption), ({"disruption": '"Evicted"'}, "Evicted"))
        self.assertIsNone(Facts().disruption)
        self.assertEqual((Facts().containers, Facts().node_labels, Facts().waiting_claims), ([], {}, 0))
        [main] = Facts(containers='[{"name": "main", "restartCount": 2, "memoryLimit": 9}]').containers
        self.assertEqual((main.restart_count, main.last_reason, main.memory_limit), (2, None, 9))
        self.assertEqual((Facts().truncated, Facts(truncated="true").truncated), (False, True))

    def test_a_delay_is_rounded_up(self):
        answer = scale.Scale(3, "why", max_create=0, ask_again=timedelta(microseconds=1001))
        self.assertEqual(
            _abi.lower(answer, "scale", wit), wit.Answer_Verdict(wit.Verdict(3, 0, 2, "why", []))
        )

    def test_a_wrong_answer_is_an_error_that_says_so(self):
        for answer, message in [
            (None, "decide returned None"),
            (rollback.RollBack("why"), "no answer of the scale hook"),
            (scale.Scale(-1, "why"), "target must be a whole number"),
            (scale.Scale(2.5, "why"), "target must be a whole number"),
            (scale.Scale(1, "why", ask_again=30), "must be a timedelta"),
        ]:
            with self.subTest(answer), self.assertRaisesRegex((TypeError, ValueError), message):
                _abi.lower(answer, "scale", wit)

    def test_terms_are_lowered_to_their_records(self):
        def lower(**terms):
            return _abi.lower(admit.Serve("why", **terms), "admit", admit_wit).value.action.value

        self.assertEqual(lower(), admit_wit.Terms(True, None, 0, None, None, None))
        limit, size = admit.Limit(3, "a"), admit.Size(cpu="2")
        self.assertEqual(
            lower(cold=False, member="m", priority=-1, limit=limit, size=size, ask_again=timedelta(0)),
            admit_wit.Terms(False, "m", -1, admit_wit.Limit("a", 3), admit_wit.Size("2", None), 0),
        )
        for terms, message in [
            ({"cold": "false"}, "cold must be a bool"),
            ({"priority": 2**31}, "priority must be a whole number from -2147483648 to 2147483647"),
            ({"limit": 3}, "limit must be a Limit"),
            ({"limit": admit.Limit(-1)}, "max_claims must be a whole number from 0"),
            ({"size": admit.Size(cpu=2)}, "cpu must be a str"),
        ]:
            with self.subTest(terms), self.assertRaisesRegex((TypeError, ValueError), message):
                lower(**terms)

    def test_idle_time_is_the_least_that_anything_shows(self):
        def idle_for(ready, observed, **options):
            port = lifetime.Port(80, timedelta(60), timedelta(50), 1)
            activity = observed and lifetime.Activity(timedelta(observed), [port])
            times = [timedelta(99), ready and timedelta(ready), None]
            idle = lifetime.Input(None, None, *times, False, activity, 0, Facts()).idle_for(**options)
            return None if idle is None else idle.days

        self.assertEqual([idle_for(90, 90), idle_for(None, 90), idle_for(90, None)], [0, None, None])
        self.assertEqual(idle_for(90, 90, count_open_connections=False), 50)
        self.assertEqual([idle_for(70, 80, ignore_ports=[80]), idle_for(90, 80, ignore_ports=[80])], [70, 80])


if __name__ == "__main__":
    unittest.main()
