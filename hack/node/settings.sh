# The addresses, credentials and configuration files of the cluster whose folder is $STATE.

NODE_IP=10.250.0.1
DNS_IP=10.250.0.10
PUBLIC_IP=203.0.113.1 # also the node's: outside every private range, it stands for the internet
POD_RANGE=10.251.0.0/16
SERVICE_RANGE=10.252.0.0/16
PAUSE_IMAGE=localhost/pause:local
export KUBECONFIG=$STATE/kubeconfig KUBECACHEDIR=$STATE/kubectl-cache

containers() { ctr --address "$STATE/containerd.sock" --namespace k8s.io "$@"; }

wait_for() {
  local what=$1 deadline=$((SECONDS + 240))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "gave up waiting for $what. See $STATE/log."
    sleep 0.5
  done
}

write_credentials() {
  local token key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365)
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$STATE/tokens.csv"
  openssl ecparam -name prime256v1 -genkey -noout -out "$STATE/accounts.key"
  {
    openssl req -x509 "${key[@]}" -subj /CN=test-cluster -addext keyUsage=critical,keyCertSign \
      -keyout "$STATE/ca.key" -out "$STATE/ca.crt"
    openssl req -x509 "${key[@]}" -subj /CN=kube-apiserver -CA "$STATE/ca.crt" -CAkey "$STATE/ca.key" \
      -addext basicConstraints=CA:FALSE -keyout "$STATE/server.key" -out "$STATE/server.crt" \
      -addext "subjectAltName=IP:$NODE_IP,IP:10.252.0.1,IP:127.0.0.1,DNS:kubernetes.default.svc"
  } 2>"$STATE/log/openssl.log"
  cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: local
contexts: [{name: local, context: {cluster: local, user: admin}}]
users: [{name: admin, user: {token: "$token"}}]
clusters:
  - name: local
    cluster: {server: "https://$NODE_IP:6443", certificate-authority-data: $(base64 -w0 "$STATE/ca.crt")}
YAML
  chmod 600 "$KUBECONFIG" "$STATE/tokens.csv"
}

write_settings() {
  cat >"$STATE/containerd.toml" <<TOML
version = 2
root = "$STATE/containerd"
grpc.address = "$STATE/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
cni = {bin_dir = "$STATE/cni-bin", conf_dir = "$STATE/cni"}
# Root in a sandbox may not be allowed these.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
TOML
  # Routed, not bridged, so that traffic between pods passes the rules of policies.py.
  mkdir "$STATE/cni" "$STATE/cni-bin"
  ln -s /usr/lib/cni/{ptp,host-local,loopback} "$ROOT/hack/node/announce" "$STATE/cni-bin"
  cat >"$STATE/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "announce", "ipam": {"type": "host-local", "subnet": "$POD_RANGE", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >"$STATE/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$STATE/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
clusterDNS: [$DNS_IP]
resolvConf: ""
failSwapOn: false
oomScoreAdj: 0
evictionHard: {memory.available: 100Mi}
# Otherwise two clusters on one machine remove each other's cgroups.
cgroupsPerQOS: false
enforceNodeAllocatable: []
# No image could be pulled again.
imageGCHighThresholdPercent: 100
YAML
  cat >"$STATE/Corefile" <<CORE
cluster.local {
  bind $DNS_IP
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG local
  }
}
CORE
}
