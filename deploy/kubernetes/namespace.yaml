apiVersion: v1
kind: Namespace
metadata:
  name: headrace
  labels:
    # The lower levels forbid hostPath and hostNetwork.
    pod-security.kubernetes.io/enforce: privileged
