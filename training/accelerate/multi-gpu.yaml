# For `accelerate launch` on one machine. hub-release sets the number of processes and the port.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
gpu_ids: all
num_machines: 1
mixed_precision: "no"   # the engine applies bf16 itself
use_cpu: false
