# Pods of this class run under sbx-oci, on the nodes that have it:
#   kubectl label node NAME sbx=true
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: sbx
handler: sbx
scheduling:
  nodeSelector:
    sbx: "true"
