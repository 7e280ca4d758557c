format: 1
family: evidence
name: review-admit-visitor-camera-dark
extends: admit-visitor.yaml
protocol: legacy
expect: defer
records:
  badge_scan: {SC-11: {badge_seen: null}}
