#!/usr/bin/env bash
# What an operator and a tenant do, with Berm running as a pod.
: "${here:?}"

step() { printf '%4ds  %s\n' $SECONDS "$1"; }
await() { eventually kubectl wait --timeout 2s "$@"; }
field() { kubectl get "$1" --output "jsonpath={$2}" "${@:3}"; }

expect() { # WHAT ACTUAL PATTERN
  # shellcheck disable=SC2053
  [[ $2 == $3 ]] || { echo "Expected $1 to be '$3', but it is '$2'" >&2 && return 1; }
}

release() {
  helm upgrade --install berm "$here/../../charts/berm" --namespace berm-system --wait --timeout 3m \
    --set rbac.ownerReferencesPermissionEnforcement=true "$@" >/dev/null
}

claim() { # NAME POOL [METADATA]
  kubectl create --filename - >/dev/null <<EOF
{"apiVersion": "extensions.agents.x-k8s.io/v1beta1", "kind": "SandboxClaim",
 "metadata": {${3-} "name": "$1"}, "spec": {"warmPoolRef": {"name": "$2"}}}
EOF
}

cgroup_value() { # POD FILE-OF-VERSION-2 FILE-OF-VERSION-1
  kubectl exec "$1" -- sh -c "cd /sys/fs/cgroup; cat $2 2>&- || cat $3"
}

give_up_after() {
  echo '{"fail-fast": {"hook": "rollback", "plugin": "builtin:rules", "settings": {"rules":
    [{"when": {"cause": "ImagePullBackOff", "after": "'"$1"'"}, "then": "roll-back"}]}}}'
}

# Each pod with all that a restart would change.
pods() { field pods 'range .items[*]}{.metadata.uid} {.status.containerStatuses[*].containerID}{"\n"}{end' "$@"; }

step "Install the chart, in a namespace that admits only restricted pods"
kubectl create namespace berm-system >/dev/null
kubectl label namespace berm-system pod-security.kubernetes.io/enforce=restricted >/dev/null
release --set-json "policies=$(give_up_after 1h)"
expect "the ready replicas" "$(field deployment/berm .status.readyReplicas --namespace berm-system)" 2
kubectl apply --filename "$here/objects.yaml" >/dev/null
await sandboxwarmpool/shell --for 'jsonpath={.status.readyReplicas}=2'

step "A warm claim, and a command in it"
claim agent shell
await sandboxclaim/agent --for condition=Ready
sandbox=$(field sandboxclaim/agent .status.sandbox.name)
expect "the Sandbox" "$sandbox" 'shell-*'
expect "its host name" "$(kubectl exec "$sandbox" -- cat /proc/sys/kernel/hostname)" "$sandbox"

step "Suspend and resume, with a file kept on the volume"
await sandbox/workspace --for condition=Ready
kubectl exec workspace -- sh -c 'echo kept >/home/note'
kubectl patch sandbox/workspace --type merge --patch '{"spec": {"operatingMode": "Suspended"}}' >/dev/null
await sandbox/workspace --for condition=Suspended
expect "the pod" "$(kubectl get pod/workspace --ignore-not-found)" ''
kubectl patch sandbox/workspace --type merge --patch '{"spec": {"operatingMode": "Running"}}' >/dev/null
await sandbox/workspace --for condition=Ready
expect "the file" "$(kubectl exec workspace -- cat /home/note)" kept

step "A resize in place"
container=$(field pod/workspace '.status.containerStatuses[0].containerID')
kubectl patch sandbox/workspace --type json --patch \
  '[{"op": "replace", "path": "/spec/podTemplate/spec/containers/0/resources/limits/memory", "value": "128Mi"}]' >/dev/null
await sandbox/workspace --for 'jsonpath={.status.conditions[?(@.type=="Resizing")].reason}=Completed'
expect "the cgroup's limit" "$(cgroup_value workspace memory.max memory/memory.limit_in_bytes)" $((128 << 20))
expect "the container" "$(field pod/workspace '.status.containerStatuses[0].containerID')" "$container"

step "A resize to a size that the kubelet rounds"
kubectl patch sandbox/workspace --type json --patch \
  '[{"op": "replace", "path": "/spec/podTemplate/spec/containers/0/resources/limits/memory", "value": "1.2Gi"}]' >/dev/null
await pod/workspace --for 'jsonpath={.status.containerStatuses[0].resources.limits.memory}=1288490189'
# The condition was True before the pod changed, so this is not the last resize's.
await sandbox/workspace --for 'jsonpath={.status.conditions[?(@.type=="Resizing")].reason}=Completed'

step "A resize of the CPU beside that memory"
kubectl patch sandbox/workspace --type json --patch \
  '[{"op": "replace", "path": "/spec/podTemplate/spec/containers/0/resources/limits/cpu", "value": "200m"}]' >/dev/null
await pod/workspace --for 'jsonpath={.status.containerStatuses[0].resources.limits.cpu}=200m'
await sandbox/workspace --for 'jsonpath={.status.conditions[?(@.type=="Resizing")].reason}=Completed'

step "A warm claim at the size that a policy chooses"
kubectl create configmap sized --namespace berm-system --from-literal policy.yaml='
plugin: builtin:gate
match: {matchLabels: {size: large}}
settings: {sizes: {label: size, values: {large: {cpu: 300m, memory: 192Mi}}}}' >/dev/null
kubectl label configmap sized --namespace berm-system berm.dev/policy=admit >/dev/null
await configmap/sized --namespace berm-system --for 'jsonpath={.metadata.annotations.berm\.dev/state}=Active'
await sandboxwarmpool/small --for 'jsonpath={.status.readyReplicas}=1'
member=$(kubectl get sandboxes --output name | grep -o 'small-.*')
container=$(field "pod/$member" '.status.containerStatuses[0].containerID')
claim large small '"labels": {"size": "large"},'
# This returns at the first Ready, and the cgroup is read at once.
ready=$(kubectl wait sandboxclaim/large --for condition=Ready --timeout 60s --output 'jsonpath={.metadata.resourceVersion}')
expect "the cgroup's memory" "$(cgroup_value "$member" memory.max memory/memory.limit_in_bytes)" $((192 << 20))
expect "the cgroup's CPU" "$(cgroup_value "$member" cpu.max cpu/cpu.cfs_quota_us)" '30000*'
# One etcd numbers the versions of all kinds, so this is the pod as it was at that Ready.
reported=$(kubectl get --raw "/api/v1/namespaces/default/pods?fieldSelector=metadata.name=$member&resourceVersion=$ready&resourceVersionMatch=Exact")
expect "the size that the kubelet had reported" "${reported#*\"containerStatuses\"}" '*"limits":{"cpu":"300m","memory":"192Mi"}*'
expect "the Sandbox" "$(field sandboxclaim/large .status.sandbox.name)" "$member"
expect "the container" "$(field "pod/$member" '.status.containerStatuses[0].containerID')" "$container"
await sandboxwarmpool/small --for 'jsonpath={.status.readyReplicas}=1'

step "An image that cannot be pulled, which the policy waits for"
claim typo typo
is_stuck() { [[ $(field sandboxclaim/typo '.status.conditions[?(@.type=="Ready")].message') == *ImagePullBackOff* ]]; }
eventually is_stuck
expect "the roll-back" "$(field sandboxclaim/typo '.status.conditions[?(@.type=="RolledBack")]')" ''

step "A policy swap, which rolls that claim back and restarts no replica"
replicas=$(pods --namespace berm-system)
release --set-json "policies=$(give_up_after 1s)"
await sandboxclaim/typo --for condition=RolledBack
await sandbox/typo pod/typo --for delete
expect "Berm's pods" "$(pods --namespace berm-system)" "$replicas"

step "An upgrade, which replaces both replicas and restarts no sandbox"
await sandboxwarmpool/shell --for 'jsonpath={.status.readyReplicas}=2'
sandboxes=$(pods)
release --set-json "policies=$(give_up_after 1s)" --set log.format=json --set journal=true
are_replaced() { ! pods --namespace berm-system | grep -Ff <(cut -d ' ' -f 1 <<<"$replicas"); }
eventually are_replaced
expect "the sandboxes' pods" "$(pods)" "$sandboxes"
claim second shell
await sandboxclaim/second --for condition=Ready
expect "the replicas' restarts" "$(field pods '.items[*].status.containerStatuses[0].restartCount' --namespace berm-system)" '0 0'

step "The router, and the SDK through its default tunnel to a sandbox that sleeps and wakes"
release --set router.enabled=true --set router.authzMode=allow-all
for disk in one two three four; do
  kubectl create --filename - >/dev/null <<EOF
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "$disk"}, "spec": {"capacity": {"storage": "1Gi"},
 "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/var/lib/$disk", "type": "DirectoryOrCreate"}}}
EOF
done
kubectl apply --kustomize "$here/../../examples/runtime" >/dev/null
await sandboxwarmpool/runtime --for 'jsonpath={.status.readyReplicas}=1'
told=$(timeout 120 "$BERM_PYTHON" -I "$here/../../examples/runtime/agent.py")
expect "what the agent says" "$told" "*= 42*put it to sleep*woke it and read 'Carry on.'*"
echo "       ${told##*$'\n'}"

step "A client that vanishes in the middle of a command, and keeps no sandbox awake"
claim abandoned runtime '"labels": {"example.com/sleeps": "soon"},'
await sandboxclaim/abandoned --for condition=Ready
sandbox=$(field sandboxclaim/abandoned .status.sandbox.name)
router=$(field pods '.items[0].status.podIP' --namespace agent-sandbox-system)
ip netns add client
ip link add client master pods up type veth peer name eth0 netns client
ip -netns client address add 10.244.0.254/24 dev eth0
ip -netns client link set eth0 up
background ip netns exec client "$BERM_PYTHON" -I -c "import requests
requests.post('http://$router:8080/execute', headers={'X-Sandbox-ID': '$sandbox', 'X-Sandbox-Timeout': '3600'}, json={'command': 'sleep 3600'})"
is_kept_awake() { [[ $(field "sandbox/$sandbox" '.status.conditions[?(@.type=="Suspended")].message') == *'open connections'* ]]; }
eventually is_kept_awake
ip -netns client link set eth0 down
await "sandbox/$sandbox" --for condition=Suspended

step "The roles for users, and the SDK as a tenant who may only claim"
release --reuse-values --set rbac.userRoles=true --set networkPolicy.enabled=true
for role in view edit admin berm-system:berm:claimant; do
  kubectl create rolebinding "${role##*:}" --clusterrole "$role" --user "${role##*:}" >/dev/null
done
who_may() { for user in view edit admin claimant; do kubectl auth can-i --quiet --as $user "$@" && echo -n "$user "; done; true; }
eventually kubectl auth can-i --as admin list sandboxclaims
eventually kubectl auth can-i --as admin create sandboxes
expect "who reads Sandboxes" "$(who_may list sandboxes)" 'view edit admin claimant '
expect "who claims" "$(who_may create sandboxclaims)" 'edit admin claimant '
expect "who writes Sandboxes" "$(who_may patch sandboxes)" 'edit admin '
expect "who writes templates" "$(who_may patch sandboxtemplates)" 'edit admin '
expect "who writes a status" "$(who_may patch sandboxclaims --subresource status)" ''
kubectl create serviceaccount tenant >/dev/null
kubectl create rolebinding tenant --clusterrole berm-system:berm:claimant --serviceaccount default:tenant >/dev/null
cp "$KUBECONFIG" tenant.yaml
kubectl --kubeconfig tenant.yaml config set-credentials tenant --token "$(kubectl create token tenant)" >/dev/null
kubectl --kubeconfig tenant.yaml config set-context test --user tenant >/dev/null
told=$(KUBECONFIG=tenant.yaml BERM_ROUTER=http://$router:8080 timeout 120 "$BERM_PYTHON" -I "$here/../../examples/runtime/agent.py")
expect "what the tenant's agent says" "$told" "*woke it and read 'Carry on.'*"

step "All is as it should be"
