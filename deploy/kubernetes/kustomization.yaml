# kubectl apply -k deploy/kubernetes. docs/tasks/deploy.md says how to make the secrets, which are not kept here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: emitscope
resources:
  - dashboard
  - groups/east
  - groups/west
images:
  - {name: emitscope, newName: registry.example.com/emitscope, newTag: 0.1.0}
  - {name: emitscope-gpu, newName: registry.example.com/emitscope-gpu, newTag: 0.1.0}
