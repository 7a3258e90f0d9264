- name: the first period that fits wins
  now: 2027-01-04T09:15:00+01:00
  expect: {verdict: scale, target: 40, askAgain: 45m, reason: Monday}
- name: a period starts on the hour
  now: 2027-01-05T08:00:00+01:00
  expect: {verdict: scale, target: 20, askAgain: 1h}
- name: and ends on the hour
  now: 2027-01-05T18:00:00+01:00
  expect: no-opinion
- name: the weekend is left to the default
  now: 2027-01-09T12:00:00+01:00
  expect: no-opinion
- name: 06:30 UTC is too early in winter
  now: 2027-03-26T06:30:00Z
  expect: {verdict: no-opinion, askAgain: 30m}
- name: but not in summer time
  now: 2027-03-30T06:30:00Z
  expect: {verdict: scale, target: 20}
- name: the day and the hour are those of the zone
  now: 2027-01-03T18:45:00Z
  settings:
    timeZone: Asia/Kolkata
    periods: {days: Mon, from: 0, to: 1, size: 7}
  expect: {verdict: scale, target: 7, askAgain: 45m}
- name: an unknown zone is refused
  settings: {timeZone: Europe/Atlantis, periods: []}
  expect: {verdict: error, reason: Europe/Atlantis}
- name: a period across midnight is refused
  settings:
    timeZone: UTC
    periods: {days: Fri, from: 22, to: 6, size: 1}
  expect: {verdict: error, reason: two periods}
