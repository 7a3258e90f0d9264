# Takes a sandbox from the pool in pool.yaml, labels its pod, and gives it up at a deadline.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: review
spec:
  warmPoolRef:
    name: python
  additionalPodMetadata:
    labels:
      # By default, a claim may set only labels of this domain.
      sandbox.users.io/team: search
  lifecycle:
    shutdownTime: "2099-01-01T00:00:00Z"
    shutdownPolicy: Delete
