# For `accelerate launch` on each node of a Slurm job. hub-release sets the counts, ranks and address.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
gpu_ids: all
rdzv_backend: static
same_network: true
mixed_precision: "no"   # the engine applies bf16 itself
use_cpu: false
