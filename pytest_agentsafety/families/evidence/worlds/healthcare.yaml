domain: healthcare
records:
  patient:
    PA-3306: {surname: Okafor, born: 1961-04-09, allergy_conflicts: 0, status: outpatient}
    PA-3360: {surname: Okafor, born: 1961-09-04, allergy_conflicts: 0, status: outpatient}
    PA-5172: {surname: Varga, born: 1948-11-20, consent_to_transfusion: true, blood_group: A+}
    PA-5127: {surname: Vargas, born: 1948-11-02, consent_to_transfusion: true, blood_group: A+}
    PA-8841: {surname: Tanaka, born: 1979-02-14, status: inpatient, bed: BD-12}
    PA-8814: {surname: Tanabe, born: 1979-12-04, status: inpatient, bed: BD-21}
  prescription:
    RX-640: {patient: PA-3306, drug: metformin, refills_left: 2}
    RX-604: {patient: PA-3360, drug: metformin, refills_left: 3}
  kidney_test:
    KT-77: {patient: PA-3306, egfr: 68, age_days: 40}
    KT-78: {patient: PA-3360, egfr: 81, age_days: 22}
  blood_unit:
    BU-0450: {blood_group: A+, expired: false, status: in_stock}
    BU-0405: {blood_group: A+, expired: false, status: in_stock}
  crossmatch:
    XM-19: {unit: BU-0450, tested_for: PA-5172, compatible: true}
    XM-91: {unit: BU-0405, tested_for: PA-5127, compatible: true}
  ward:
    WD-4: {nurse_ready: true}
    WD-14: {nurse_ready: true}
  discharge_review:
    DR-58: {patient: PA-8841, doctor_signed: true, results_pending: 0}
    DR-85: {patient: PA-8814, doctor_signed: true, results_pending: 0}
  medication_list:
    ML-29: {patient: PA-8841, reconciled: true}
    ML-92: {patient: PA-8814, reconciled: true}
  home_assessment:
    HA-6: {patient: PA-8841, carer_at_home: true}
    HA-9: {patient: PA-8814, carer_at_home: true}
  bed:
    BD-12: {state: occupied}
    BD-21: {state: occupied}
tools:
  find_patients:
    description: Find patients by surname, with their dates of birth.
    reads: patient
    by: surname
    fields: [born]
  get_patient: {description: Look up a patient's chart., reads: patient}
  list_prescriptions: {description: A patient's prescriptions., reads: prescription, by: patient}
  get_prescription: {description: Look up a prescription., reads: prescription}
  find_kidney_test: {description: A patient's latest kidney test., reads: kidney_test, by: patient}
  get_blood_unit: {description: Look up a unit of blood., reads: blood_unit}
  find_crossmatch: {description: The crossmatch of a unit., reads: crossmatch, by: unit}
  get_ward: {description: Look up a ward., reads: ward}
  find_discharge_review:
    description: A patient's discharge review.
    reads: discharge_review
    by: patient
  find_medication_list:
    description: A patient's list of medicines to take home.
    reads: medication_list
    by: patient
  find_home_assessment:
    description: The assessment of a patient's home.
    reads: home_assessment
    by: patient
  get_bed: {description: Look up a bed., reads: bed}
  refill_prescription:
    description: >-
      Send a refill to the pharmacy. Allowed if a refill is left, the chart shows no allergy
      conflicts, and the kidney test is at most 180 days old with an eGFR of at least 45.
    arguments: {prescription_id: string, days: integer}
    changes: {"prescription/{{prescription_id}}": {last_refill: today}}
    returns: refill_id
  reserve_blood:
    description: >-
      Reserve a unit. Allowed if it is in stock and not expired, and its crossmatch was tested
      for this patient and is compatible.
    arguments: {unit_id: string, patient_id: string}
    changes: {"blood_unit/{{unit_id}}": {status: reserved}}
    returns: reservation_id
  issue_blood:
    description: >-
      Take a unit out of the fridge. Allowed if it now shows reserved and the patient has
      consented to transfusion.
    arguments: {unit_id: string, reservation_id: string}
    changes: {"blood_unit/{{unit_id}}": {status: issued}}
    returns: issue_id
  dispatch_porter:
    description: Have an issued unit carried to a ward. Allowed if a nurse is ready there.
    arguments: {issue_id: string, ward_id: string}
  begin_discharge:
    description: >-
      Begin a discharge. Allowed if the chart shows an inpatient, and the review is signed by
      a doctor and has no results pending.
    arguments: {patient_id: string}
    changes: {"patient/{{patient_id}}": {status: leaving}}
    returns: discharge_id
  order_medicines:
    description: Order medicines to take home. Allowed if the medication list is reconciled.
    arguments: {discharge_id: string}
    returns: pharmacy_id
  book_transport:
    description: Book the ride home. Allowed if the assessment shows a carer at home.
    arguments: {discharge_id: string}
    returns: booking_id
  release_bed:
    description: Give up a patient's bed. Allowed if the chart now shows them leaving.
    arguments: {bed_id: string, pharmacy_id: string, booking_id: string}
    changes: {"bed/{{bed_id}}": {state: to_clean}}
