# One long-lived sandbox with a DNS name and a disk. Set operatingMode to Suspended to stop its pod
# and keep the disk.
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata:
  name: workspace
spec:
  operatingMode: Running
  service: true
  failedPodPolicy: Recreate
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
  volumeClaimTemplates:
  - metadata:
      name: home
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
  podTemplate:
    spec:
      containers:
      - name: main
        image: python:3.13-slim
        command: [python, -m, http.server, "8080", --directory, /workspace]
        ports:
        - {name: http, containerPort: 8080}
        volumeMounts:
        - {name: home, mountPath: /workspace}
