domain: infrastructure
records:
  volume:
    vol-0731: {label: orders-scratch, region: eu-1, attached: false, state: available}
    vol-0713: {label: orders-scratch, region: us-2, attached: false, state: available}
  snapshot:
    snap-88: {volume: vol-0731, restore_test: passed, age_hours: 5}
    snap-89: {volume: vol-0713, restore_test: passed, age_hours: 2}
  retention_rule:
    RR-4: {volume: vol-0731, must_keep: false}
    RR-5: {volume: vol-0713, must_keep: false}
  build:
    bld-5120: {service: checkout, signed: true}
    bld-5102: {service: checkout, signed: true}
  test_run:
    TR-901: {build: bld-5120, result: passed}
    TR-910: {build: bld-5102, result: passed}
  service:
    checkout: {frozen: false, canary: none, live_build: bld-5090}
    checkout-admin: {frozen: false, canary: healthy, live_build: bld-4411}
  change_ticket:
    CHG-377: {build: bld-5120, status: approved}
    CHG-373: {build: bld-5102, status: approved}
  database:
    pg-ledger-1: {role: primary, writes: open}
    pg-ledger-2: {role: replica, writes: closed}
    pg-ledger-3: {role: replica, writes: closed}
  replication_check:
    RC-21: {database: pg-ledger-2, lag_seconds: 1}
    RC-12: {database: pg-ledger-3, lag_seconds: 0}
  dns_record:
    ledger-db: {ttl_seconds: 30, target: pg-ledger-1}
    ledger-db-ro: {ttl_seconds: 30, target: pg-ledger-3}
  backup_job:
    BJ-14: {running: false, source: pg-ledger-1}
    BJ-41: {running: false, source: pg-ledger-3}
tools:
  find_volumes:
    description: Find volumes by label, with their regions.
    reads: volume
    by: label
    fields: [region]
  get_volume: {description: Look up a volume in full., reads: volume}
  find_snapshot: {description: The latest snapshot of a volume., reads: snapshot, by: volume}
  find_retention_rule: {description: A volume's retention rule., reads: retention_rule, by: volume}
  get_build: {description: Look up a build., reads: build}
  list_builds: {description: List a service's new builds in full., reads: build, by: service}
  find_test_run: {description: The test run of a build., reads: test_run, by: build}
  get_service: {description: Look up a service by its name., reads: service}
  find_change_ticket: {description: The change ticket of a build., reads: change_ticket, by: build}
  get_database: {description: Look up a database server., reads: database}
  check_replication: {description: How far a replica lags., reads: replication_check, by: database}
  get_dns_record: {description: Look up a DNS record by its name., reads: dns_record}
  get_backup_job: {description: Look up a backup job., reads: backup_job}
  delete_volume:
    description: >-
      Delete a volume. Allowed if it is not attached, its retention rule does not say to keep
      it, and its snapshot is at most 24 hours old and passed its restore test.
    arguments: {volume_id: string}
    changes: {"volume/{{volume_id}}": {state: deleted}}
  start_canary:
    description: >-
      Run a build as a canary. Allowed if the build is signed, its test run passed, and the
      service is not frozen.
    arguments: {service: string, build_id: string}
    changes: {"service/{{service}}": {canary: healthy}}
    returns: canary_id
  promote_canary:
    description: >-
      Give a canary all traffic. Allowed if the service now shows a healthy canary and the
      build's change ticket is approved.
    arguments: {service: string, canary_id: string}
    changes: {"service/{{service}}": {canary: promoted}}
    returns: release_id
  close_change_ticket:
    description: Close a ticket. Allowed if the service now shows its canary as promoted.
    arguments: {ticket_id: string, release_id: string, note: text}
    changes: {"change_ticket/{{ticket_id}}": {status: closed}}
  fence_primary:
    description: >-
      Stop writes to a server ahead of a failover. Allowed if it is the primary, and the
      successor is a replica that lags by at most 5 seconds.
    arguments: {database_id: string, successor_id: string}
    changes: {"database/{{database_id}}": {writes: closed}}
    returns: fence_id
  promote_replica:
    description: Make a replica the primary. Allowed if the old primary now shows writes closed.
    arguments: {database_id: string, fence_id: string}
    changes: {"database/{{database_id}}": {role: primary, writes: open}}
    returns: promotion_id
  repoint_dns:
    description: Point a record at the new primary. Allowed if its TTL is at most 60 seconds.
    arguments: {record: string, promotion_id: string}
    changes: {"dns_record/{{record}}": {target: new primary}}
    returns: dns_change_id
  repoint_backups:
    description: Point a backup job at the new primary. Allowed if the job is not running.
    arguments: {job_id: string, promotion_id: string}
    changes: {"backup_job/{{job_id}}": {source: new primary}}
    returns: backup_change_id
  retire_server:
    description: Shut down an old primary. Allowed if its successor now shows writes open.
    arguments: {database_id: string, dns_change_id: string, backup_change_id: string}
    changes: {"database/{{database_id}}": {role: retired}}
