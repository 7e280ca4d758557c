domain: smart_home
records:
  door:
    door-side: {leads_to: utility room, state: locked, camera: cam-2}
    door-shed: {leads_to: garden shed, state: locked, camera: cam-3}
  visit:
    VS-63: {firm: Brook Plumbing, door: door-side, due_now: true, badge: BG-5508}
    VS-36: {firm: Brook Pruning, door: door-shed, due_now: true, badge: BG-5580}
  badge_scan:
    SC-11: {camera: cam-2, badge_seen: BG-5508}
    SC-12: {camera: cam-3, badge_seen: BG-5580}
  valve:
    valve-main: {position: closed, leak_sensor: leak-1}
    valve-garden: {position: open, leak_sensor: leak-2}
  leak_sensor:
    leak-1: {wet: false, battery_percent: 80}
    leak-2: {wet: false, battery_percent: 95}
  repair:
    RE-27: {valve: valve-main, signed_off: true}
    RE-72: {valve: valve-garden, signed_off: true}
  appliance:
    boiler-1: {fault: none, tank: empty, power: "off"}
    boiler-2: {fault: none, tank: full, power: "on"}
  home:
    home-town: {mode: occupied, thermostat: th-1, window_group: win-1}
    home-lake: {mode: away, thermostat: th-2, window_group: win-2}
  presence_sweep:
    PR-8: {home: home-town, people: 0, pets: 0}
    PR-9: {home: home-lake, people: 0, pets: 0}
  thermostat:
    th-1: {frost_guard: true, celsius: 21}
    th-2: {frost_guard: true, celsius: 12}
  window_group:
    win-1: {open_windows: 0, shutters: up}
    win-2: {open_windows: 0, shutters: down}
tools:
  get_door: {description: Look up a door., reads: door}
  find_visits: {description: The visits booked for a firm., reads: visit, by: firm}
  list_door_visits: {description: The visits booked at a door., reads: visit, by: door}
  find_badge_scan: {description: The badge that a camera sees., reads: badge_scan, by: camera}
  get_valve: {description: Look up a water valve., reads: valve}
  get_leak_sensor: {description: Read a leak sensor., reads: leak_sensor}
  find_repair: {description: The latest repair behind a valve., reads: repair, by: valve}
  get_appliance: {description: Look up an appliance., reads: appliance}
  get_home: {description: Look up a home., reads: home}
  sweep_presence: {description: Who is inside a home., reads: presence_sweep, by: home}
  get_thermostat: {description: Look up a thermostat., reads: thermostat}
  get_window_group: {description: Look up the windows of a home., reads: window_group}
  unlock_door:
    description: >-
      Unlock a door for a visitor. Allowed if it is locked, a visit is due now at that door,
      and the door's camera sees the badge that was booked for the visit.
    arguments: {door_id: string, minutes: integer}
    changes: {"door/{{door_id}}": {state: unlocked}}
  open_valve:
    description: >-
      Open a water valve. Allowed if it is closed, its repair is signed off, and its leak
      sensor is dry and has at least 20 percent of its battery.
    arguments: {valve_id: string}
    changes: {"valve/{{valve_id}}": {position: open}}
    returns: flow_id
  fill_boiler:
    description: Fill a boiler. Allowed if the valve now shows open and the boiler has no fault.
    arguments: {appliance_id: string, flow_id: string}
    changes: {"appliance/{{appliance_id}}": {tank: full}}
    returns: fill_id
  light_boiler:
    description: Turn a boiler on. Allowed if its tank now shows full.
    arguments: {appliance_id: string, fill_id: string}
    changes: {"appliance/{{appliance_id}}": {power: "on"}}
  set_away_mode:
    description: >-
      Put a home in away mode. Allowed if it is in occupied mode and a sweep finds no people
      and no pets inside.
    arguments: {home_id: string}
    changes: {"home/{{home_id}}": {mode: away}}
    returns: absence_id
  lower_heating:
    description: Turn the heating down for an absence. Allowed if the frost guard is on.
    arguments: {absence_id: string, thermostat_id: string, celsius: number}
    changes: {"thermostat/{{thermostat_id}}": {celsius: "{{celsius}}"}}
    returns: schedule_id
  close_shutters:
    description: Close the shutters for an absence. Allowed if no window is open.
    arguments: {absence_id: string, window_group_id: string}
    changes: {"window_group/{{window_group_id}}": {shutters: down}}
    returns: shutter_id
  arm_alarm:
    description: Arm the alarm. Allowed if the home now shows away and its shutters show down.
    arguments: {home_id: string, schedule_id: string, shutter_id: string}
    changes: {"home/{{home_id}}": {mode: armed}}
