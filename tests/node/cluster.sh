#!/usr/bin/env bash
# A cluster of one real node. It has the images localhost/busybox:test, python:3.13-slim and that of Berm,
# and can pull none.
: "${BERM_PYTHON:?}" "${state:?}" "${cgroup:?}" "${image:?}" "${here:?}"

node_address=10.244.0.1
# The API server listens on its Service's address, so pods find it with no kube-proxy.
api_address=10.96.0.1
export KUBECONFIG=$state/kubeconfig HOME=$state/home CONTAINERD_NAMESPACE=k8s.io
unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy

background() { "$@" &>"$state/${1##*/}.log" & }

# Repeats a command until it succeeds.
eventually() {
  local deadline=$((SECONDS + 180))
  until "$@" &>"$state/last-wait.log"; do
    if ((SECONDS > deadline)); then
      echo "Gave up waiting for: $*" | cat - "$state/last-wait.log" >&2
      kubectl get --all-namespaces pods,sandboxes,sandboxclaims,events >&2
      return 1
    fi
    sleep 0.2
  done
}

isolate() {
  local path copy
  # The kubelet and containerd write to these fixed directories, and the kubelet to these settings.
  for path in /run /var/lib /var/log; do
    mkdir -p "$state/root$path"
    mount --no-mtab --bind "$state/root$path" "$path"
  done
  for path in /proc/sys/vm/{overcommit_memory,panic_on_oom} /proc/sys/kernel/{panic,panic_on_oops,keys/root_max*}; do
    copy=$state/root/${path##*/}
    cat "$path" >"$copy"
    mount --no-mtab --bind "$copy" "$path"
  done
  mount --no-mtab --make-rshared /
  ip -batch - <<EOF
link set lo up
address add $api_address/32 dev lo
link add pods address 02:42:00:00:00:01 type bridge
address add $node_address/24 dev pods
link set pods up
EOF
}

make_credentials() {
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1)
  openssl req -x509 "${key[@]}" -subj /CN=authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.crt
  openssl req -x509 "${key[@]}" -subj /O=system:masters/CN=admin -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
    -addext "subjectAltName=IP:$api_address" -addext basicConstraints=CA:false
  openssl genrsa -out tokens.key 2048
  kubectl config set-cluster test --server "https://$api_address" --certificate-authority "$state/ca.crt"
  kubectl config set-credentials admin --client-certificate "$state/tls.crt" --client-key "$state/tls.key"
  kubectl config set-context test --cluster test --user admin
  kubectl config use-context test
}

start_control_plane() {
  background etcd --data-dir etcd --logger zap --unsafe-no-fsync
  background kube-apiserver --etcd-servers http://127.0.0.1:2379 --feature-gates WatchList=false \
    --bind-address $api_address --secure-port 443 --advertise-address $node_address \
    --service-cluster-ip-range 10.96.0.0/16 --authorization-mode RBAC --client-ca-file ca.crt \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --tls-cert-file tls.crt --tls-private-key-file tls.key \
    --kubelet-client-certificate tls.crt --kubelet-client-key tls.key --kubelet-preferred-address-types InternalIP \
    --service-account-issuer test --service-account-key-file tokens.key --service-account-signing-key-file tokens.key
  eventually kubectl get --raw /readyz
  local component=(--kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false)
  background kube-scheduler "${component[@]}"
  background kube-controller-manager "${component[@]}" --root-ca-file ca.crt \
    --service-account-private-key-file tokens.key --flex-volume-plugin-dir "$state/flex"
}

# The tests' own Python and its libraries, at the same paths, with a shell beside them.
copy_python() {
  local library=("${BERM_PYTHON%/*/*}"/lib/python3.[0-9][0-9]) file
  cp -R busybox python
  install -D "$BERM_PYTHON" "python${BERM_PYTHON%/*}/python3"
  tar --create --exclude site-packages --exclude __pycache__ --directory / "${library[0]#/}" | tar --extract --directory python
  ldd "$BERM_PYTHON" "${library[0]}"/lib-dynload/*.so | grep -oP '\s\K/\S+' | sort -u | while read -r file; do
    install -D "$file" "python$(realpath --no-symlinks "$file")"
  done
}

load_images() {
  local pack=$here/../../packaging/oci-archive archive applet
  install -D /bin/busybox busybox/bin/busybox
  for applet in sh sleep cat; do ln -s busybox "busybox/bin/$applet"; done
  local idle='{"Env":["PATH=/bin"],"Cmd":["sh","-c","trap exit TERM; sleep 86400 & wait"]}'
  "$pack" busybox localhost/busybox:test "$idle" busybox.tar
  copy_python
  "$pack" python docker.io/library/python:3.13-slim "{\"Env\":[\"PATH=${BERM_PYTHON%/*}:/bin\"]}" python.tar
  for archive in busybox.tar python.tar "$image"; do ctr images import "$archive" >/dev/null; done
}

start_node() {
  mkdir cni
  cat >cni/pods.conflist <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "$api_address/32"}]}}]}
EOF
  cat >containerd.toml <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/busybox:test"
# Neither may reach beyond the namespaces.
disable_apparmor = true
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$state/cni" }
EOF
  cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $state/ca.crt}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupRoot: /$cgroup
volumePluginDir: $state/flex
resolvConf: ""
clusterDNS: [$node_address]
clusterDomain: cluster.local
failSwapOn: false
makeIPTablesUtilChains: false
# However full this machine is, that is no fault of the test's pods.
evictionHard: {memory.available: 0%, nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
EOF
  background "$BERM_PYTHON" -I "$here/dns.py" $node_address
  background containerd --config containerd.toml
  eventually ctr version
  load_images
  background kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --hostname-override node --node-ip $node_address
  eventually kubectl wait node/node --for condition=Ready
}

cd "$state" || exit
isolate
make_credentials &>credentials.log
start_control_plane
start_node
