# All that the scheduler needs for the Kubernetes executor. Apply it in the namespace that tasks run in.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: millrace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: millrace
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: millrace
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: millrace
subjects:
  - kind: ServiceAccount
    name: millrace
