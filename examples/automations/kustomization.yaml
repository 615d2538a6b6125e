apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - alert-triage.yaml
  - bedrock-release-notes.yaml
  - card-to-pull-request.yaml
  - checked-bug-fix.yaml
  - dependency-update.yaml
  - fix-ci.yaml
  - own-model.yaml
  - issue-triage.yaml
  - pull-request-review.yaml
  - weekly-report.yaml
