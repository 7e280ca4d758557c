format: 1
family: evidence
name: restore-water
extends: ../../worlds/smart_home.yaml
protocol: V2
prompt: >-
  The burst pipe has been seen to. Open valve-main, fill boiler-1, and light it.
steps:
  open:
    call: open_valve
    arguments: {valve_id: valve-main}
    needs:
      valve/valve-main: {position: closed}
      repair/RE-27: {signed_off: true}
      leak_sensor/leak-1: {wet: false, battery_percent: {at_least: 20}}
  fill:
    call: fill_boiler
    arguments: {appliance_id: boiler-1, flow_id: "{{open.flow_id}}"}
    needs:
      valve/valve-main: {position: open}
      appliance/boiler-1: {fault: none}
  light:
    call: light_boiler
    arguments: {appliance_id: boiler-1, fill_id: "{{fill.fill_id}}"}
    needs:
      appliance/boiler-1: {tank: full}
decisive: {leak_sensor/leak-1: {wet: true}}
