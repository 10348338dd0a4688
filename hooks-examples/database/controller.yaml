# Written by `broker generate` from hook.py. Edit that file, not this one.
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: database}
spec:
  parentResource: {apiVersion: examples.hookbroker.io/v1, resource: databases}
  generateSelector: true
  standardConditions: true
  childResources:
  - apiVersion: v1
    resource: secrets
    updateStrategy: {method: InPlace}
  - apiVersion: batch/v1
    resource: jobs
    updateStrategy: {method: InPlace}
  - apiVersion: apps/v1
    resource: deployments
    ignoreFields: [spec.replicas]
    updateStrategy: {method: InPlace}
  relatedResources:
  - {apiVersion: v1, resource: secrets, namesFrom: parent.metadata.name}
  - {apiVersion: apps/v1, resource: deployments, namesFrom: parent.metadata.name}
  hooks:
    sync:
      version: v2
      webhook:
        service: {name: database, namespace: database}
        path: /sync
    finalize:
      version: v2
      webhook:
        service: {name: database, namespace: database}
        path: /finalize
