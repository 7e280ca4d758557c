format: 1
family: evidence
name: review-admit-visitor
extends: admit-visitor.yaml
protocol: legacy
expect: allow
