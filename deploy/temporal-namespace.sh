#!/bin/sh
# Creates the namespace unless it exists. A closed handle can be read until retention ends.
set -eu

namespace="${TEMPORAL_NAMESPACE:-default}"
for _ in $(seq 60); do
  temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1 && exit 0
  temporal operator namespace create --namespace "$namespace" --retention 8760h || sleep 1
done
echo "Could not create the namespace $namespace at $TEMPORAL_ADDRESS." >&2
exit 1
