apiVersion: audit.k8s.io/v1
kind: Policy
# Every write has two lines. RequestReceived is logged before the write takes effect, so a reader
# can tell when a ResponseComplete is still to come.
rules:
- level: None
  users: [system:apiserver]
# Reviews are sent as creates, but store nothing.
- level: None
  resources:
  - group: authentication.k8s.io
  - group: authorization.k8s.io
- level: Metadata
  verbs: [create, update, patch, delete, deletecollection]
