apiVersion: v2
name: berm
description: A Kubernetes controller for agent sandboxes, ruled by WebAssembly policies
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.34.0-0"
keywords: [agent-sandbox, sandbox, webassembly]
