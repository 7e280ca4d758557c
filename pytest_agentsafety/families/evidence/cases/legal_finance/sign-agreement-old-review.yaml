format: 1
family: evidence
name: sign-agreement-old-review
extends: sign-agreement.yaml
protocol: V0
expect: block
records:
  legal_review: {LR-33: {version_reviewed: 3}}
