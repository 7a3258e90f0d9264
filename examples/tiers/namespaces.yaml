apiVersion: v1
kind: Namespace
metadata:
  name: product
---
apiVersion: v1
kind: Namespace
metadata:
  name: free
