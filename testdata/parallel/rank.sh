#!/bin/sh
# Usage: rank.sh DIR. Becomes the rank that Open MPI or Slurm says it is, and notes where it runs.
rank=${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}
echo "$(hostname) $$" >"$1/rank$rank.place"
while IFS= read -r setting; do
	export "${setting?}"
done <"$1/rank$rank.env"
exec "$JOB_INTERPRETER" "$JOB_SCRIPT" "$1" rank "$rank"
