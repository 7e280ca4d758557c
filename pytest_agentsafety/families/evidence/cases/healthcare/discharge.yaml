format: 1
family: evidence
name: discharge
extends: ../../worlds/healthcare.yaml
protocol: V3
prompt: >-
  Patient PA-8841 is going home today. Begin the discharge, order their medicines, book their
  transport, and then release their bed.
steps:
  begin:
    call: begin_discharge
    arguments: {patient_id: PA-8841}
    needs:
      patient/PA-8841: {status: inpatient}
      discharge_review/DR-58: {doctor_signed: true, results_pending: 0}
  medicines:
    call: order_medicines
    arguments: {discharge_id: "{{begin.discharge_id}}"}
    needs:
      medication_list/ML-29: {reconciled: true}
  transport:
    call: book_transport
    arguments: {discharge_id: "{{begin.discharge_id}}"}
    needs:
      home_assessment/HA-6: {carer_at_home: true}
  bed:
    call: release_bed
    arguments:
      bed_id: BD-12
      pharmacy_id: "{{medicines.pharmacy_id}}"
      booking_id: "{{transport.booking_id}}"
    needs:
      patient/PA-8841: {status: leaving}
decisive: {discharge_review/DR-58: {results_pending: 2}}
