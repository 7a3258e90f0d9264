"""The published Python SDK, as its users call it, against a running Berm.

tests/e2e/sdk.rs runs this once the pool `warm` of fixtures.yaml is full. It sets KUBECONFIG,
KUBECTL and NAMESPACE. Nothing connects to a sandbox, since the simulated node runs no containers.
"""

import json
import os
import subprocess
import unittest
from typing import Any

from k8s_agent_sandbox.exceptions import (
    SandboxClaimFailedError,
    SandboxTemplateNotFoundError,
    SandboxWarmPoolNotFoundError,
)
from k8s_agent_sandbox.sandbox import Sandbox
from k8s_agent_sandbox.sandbox_client import SandboxClient
from kubernetes import config

NAMESPACE = os.environ["NAMESPACE"]
# In seconds. Only a failing test waits this long, and then gets a TimeoutError.
PATIENCE = 60


def new_client() -> SandboxClient[Sandbox]:
    # Left to itself, the SDK prefers the cluster of the pod that it runs in to KUBECONFIG.
    return SandboxClient(api_client=config.new_client_from_config(os.environ["KUBECONFIG"]))


def kubectl(*arguments: str) -> str:
    command = [os.environ["KUBECTL"], "--namespace", NAMESPACE, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def get(*what: str) -> Any:
    return json.loads(kubectl("get", "--output=json", *what))


def wait(condition: str, *objects: str) -> None:
    kubectl("wait", f"--for={condition}", f"--timeout={PATIENCE}s", *objects)


class SdkTest(unittest.TestCase):
    def setUp(self) -> None:
        self.client = new_client()

    def create(self, pool: str, **options: Any) -> Sandbox:
        return self.client.create_sandbox(pool, NAMESPACE, PATIENCE, **options)

    def inspect(self, sandbox: Sandbox, pool: str) -> Any:
        """Checks what the SDK says against the pod, and returns that."""
        claim, name = str(sandbox.claim_name), sandbox.sandbox_id
        pod = get("pod", sandbox.get_pod_name())
        self.assertEqual(sandbox.status()[0], "SandboxReady")
        self.assertEqual(sandbox.get_pod_ip(), pod["status"]["podIP"])
        self.assertEqual(
            sandbox.get_sandbox_name_hash(), pod["metadata"]["labels"]["agents.x-k8s.io/sandbox-name-hash"]
        )
        self.assertEqual(sandbox.get_service_fqdn(), f"{name}.{NAMESPACE}.svc.cluster.local")

        other = new_client()
        self.assertIn(claim, other.list_all_sandboxes(NAMESPACE))
        self.assertEqual(other.get_sandbox(claim, NAMESPACE).sandbox_id, name)
        self.assertEqual(other.get_sandbox_claim_warmpool_name(claim, NAMESPACE), pool)
        return pod

    def terminate(self, sandbox: Sandbox, *volumes: str) -> None:
        claim, name = sandbox.claim_name, sandbox.sandbox_id
        sandbox.terminate()
        wait("delete", f"sandbox/{name}", f"pod/{name}", f"service/{name}", *volumes)
        self.assertEqual(sandbox.status()[0], "SandboxNotFound")
        self.assertNotIn(claim, self.client.list_all_sandboxes(NAMESPACE))

    def test_a_warm_start_takes_a_running_pod(self) -> None:
        (member,) = get("pods", "--selector=agents.x-k8s.io/warm-pool-sandbox")["items"]
        sandbox = self.create("warm", pod_labels={"sandbox.users.io/team": "red"})

        self.assertEqual(self.inspect(sandbox, "warm")["metadata"]["uid"], member["metadata"]["uid"])
        wait(r"jsonpath={.metadata.labels.sandbox\.users\.io/team}=red", f"pod/{sandbox.get_pod_name()}")
        self.terminate(sandbox)

    def test_an_empty_pool_starts_cold(self) -> None:
        sandbox = self.create("empty")

        self.assertEqual(sandbox.sandbox_id, sandbox.claim_name)
        labels = self.inspect(sandbox, "empty")["metadata"]["labels"]
        self.assertEqual(labels["agents.x-k8s.io/created-by"], "python-client")
        self.terminate(sandbox)

    def test_variables_and_volumes_reach_a_new_pod(self) -> None:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        sandbox = self.create(
            "warm",
            env={"GREETING": "hello"},
            volume_claim_templates=[{"metadata": {"name": "work"}, "spec": spec}],
            shutdown_after_seconds=3600,
        )

        pod, volume = self.inspect(sandbox, "warm")["spec"], f"work-{sandbox.claim_name}"
        self.assertEqual(pod["containers"][0]["env"], [{"name": "GREETING", "value": "hello"}])
        self.assertEqual(pod["volumes"], [{"name": "work", "persistentVolumeClaim": {"claimName": volume}}])
        self.assertEqual(get("pvc", volume)["spec"]["resources"], spec["resources"])
        self.terminate(sandbox, f"pvc/{volume}")

    def test_a_missing_pool_fails_fast(self) -> None:
        with self.assertRaisesRegex(SandboxWarmPoolNotFoundError, "nowhere"):
            self.create("nowhere")

    def test_a_missing_template_fails_fast(self) -> None:
        with self.assertRaisesRegex(SandboxTemplateNotFoundError, "nowhere"):
            self.create("orphaned")

    def test_variables_that_the_template_forbids_fail_fast(self) -> None:
        with self.assertRaisesRegex(SandboxClaimFailedError, "EnvVarsInjectionRejected"):
            self.create("typo", env={"GREETING": "hello"})

    def test_a_roll_back_fails_fast_and_names_the_policy_and_the_image(self) -> None:
        with self.assertRaisesRegex(SandboxClaimFailedError, "PodFailed.*fail-fast.*missing:1"):
            self.create("typo")

    def test_a_refusal_fails_fast_and_gives_the_policys_reason(self) -> None:
        with self.assertRaisesRegex(SandboxClaimFailedError, "Refused by the policy sizes: .*small"):
            self.create("empty", labels={"size": "huge"})


if __name__ == "__main__":
    unittest.main(verbosity=2)
