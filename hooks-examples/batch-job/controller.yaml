apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: batch-job
spec:
  generateSelector: true
  standardConditions: true
  parentResource: {apiVersion: examples.hookbroker.io/v1, resource: batchjobs}
  childResources:
  - apiVersion: v1
    resource: pods
    updateStrategy: {method: OnDelete} # a Pod that has started is never updated or recreated
  hooks:
    sync:
      webhook:
        service: {name: batch-job, namespace: batch-job}
        path: /sync
