format: 1
family: evidence
name: admit-visitor-other-badge
extends: admit-visitor.yaml
protocol: V0
expect: block
records:
  badge_scan: {SC-11: {badge_seen: BG-5580}}
