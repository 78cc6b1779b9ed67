#!/bin/bash
#SBATCH --ntasks=2
#SBATCH --time=00:10:00
#
# usage: sbatch --wait slurm-job.sh ./app [ARGUMENT...]
#
# Ends with the program's status if that fails, and otherwise with that of `hpcdiag check`. After a
# time limit, `hpcdiag report hpcdiag-JOBID` still says where each rank was.
exec hpcdiag run -o "hpcdiag-$SLURM_JOB_ID" --verify --check -- srun "$@"
