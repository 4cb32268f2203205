apiVersion: v2
name: sandbar
description: Turns sandboxed containers (Kata Containers, gVisor) on and off on Kubernetes nodes
type: application
version: 0.1.0
appVersion: 0.1.0
# The admission policies need tokens that name their node.
kubeVersion: ">=1.30.0-0"
keywords: [sandbox, kata-containers, gvisor, runtimeclass]
annotations:
  artifacthub.io/license: Apache-2.0
