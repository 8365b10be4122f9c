# The probe on samples that a CPU can embed for 22 real-size models.
extends: probe
name: pilot-probe
max_length: 64
max_train_rows: 24
max_test_rows: 16
