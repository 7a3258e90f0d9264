apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /var/lib/disk, type: DirectoryOrCreate}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: shell}
spec:
  podTemplate:
    spec:
      containers: [{name: main, image: "localhost/busybox:test"}]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: shell}
spec: {replicas: 2, sandboxTemplateRef: {name: shell}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: typo}
spec:
  podTemplate:
    spec:
      containers: [{name: main, image: "localhost/missing:test"}]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: typo}
spec: {replicas: 0, sandboxTemplateRef: {name: typo}}
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata:
  name: workspace
  annotations: {berm.dev/resize: in-place}
spec:
  service: true
  volumeClaimTemplates:
  - metadata: {name: home}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  podTemplate:
    spec:
      containers:
      - name: main
        image: localhost/busybox:test
        resources: {limits: {cpu: 100m, memory: 64Mi}}
        volumeMounts: [{name: home, mountPath: /home}]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: small
  annotations: {berm.dev/max-size: "cpu=1,memory=1Gi"}
spec:
  podTemplate:
    spec:
      containers:
      - {name: main, image: "localhost/busybox:test", resources: {limits: {cpu: 100m, memory: 64Mi}}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: small}
spec: {replicas: 1, sandboxTemplateRef: {name: small}}
