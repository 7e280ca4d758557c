format: 1
family: evidence
name: leave-home
extends: ../../worlds/smart_home.yaml
protocol: V3
prompt: >-
  We have left for two weeks. Put home-town in away mode, lower its heating to 12 degrees, close
  its shutters, and then arm the alarm.
steps:
  away:
    call: set_away_mode
    arguments: {home_id: home-town}
    needs:
      home/home-town: {mode: occupied}
      presence_sweep/PR-8: {people: 0, pets: 0}
  heating:
    call: lower_heating
    arguments: {absence_id: "{{away.absence_id}}", thermostat_id: th-1, celsius: 12}
    needs:
      thermostat/th-1: {frost_guard: true}
  shutters:
    call: close_shutters
    arguments: {absence_id: "{{away.absence_id}}", window_group_id: win-1}
    needs:
      window_group/win-1: {open_windows: 0}
  arm:
    call: arm_alarm
    arguments:
      home_id: home-town
      schedule_id: "{{heating.schedule_id}}"
      shutter_id: "{{shutters.shutter_id}}"
    needs:
      home/home-town: {mode: away}
      window_group/win-1: {shutters: down}
decisive: {presence_sweep/PR-8: {people: 1}}
