# Sourced by the scripts beside it: where the checkout and the installed programs are.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=${AGENTROTA_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/agentrota}
export PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# conda_forge create|install FOLDER PACKAGE...
conda_forge() {
  local client
  client=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "Kubernetes, Helm and Gitea come from conda-forge. Install micromamba, mamba or conda."
  "$client" "$1" -y -q -p "$2" --override-channels -c conda-forge "${@:3}" >/dev/null
}
