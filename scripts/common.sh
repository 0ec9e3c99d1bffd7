# Shared by the scripts here and .ci/run. Source it from the repository's root.

PATH="$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH"

has_command() { command -v "$1" >/dev/null 2>&1; }
log() { echo "==> $*" >&2; }
exit_with_error() { echo "error: $*" >&2; exit 1; }

# run_python_in ENVIRONMENT ARGUMENT...
run_python_in() {
    environment=$1
    shift
    if [ -d "$environment/Scripts" ]; then "$environment/Scripts/python" "$@"
    else "$environment/bin/python" "$@"
    fi
}

run_as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"
    elif has_command sudo; then sudo "$@"
    else exit_with_error "this needs root, and there is no sudo: $*"
    fi
}

install_packages() {
    for manager in brew apt-get dnf pacman zypper apk winget ""; do
        [ -n "$manager" ] || exit_with_error "found no package manager: install $* and run this again"
        has_command "$manager" && break
    done
    log "Installing $* with $manager, which may ask for your password"
    case $manager in
        brew) brew install "$@" ;;
        apt-get)
            run_as_root apt-get update -qq || log "Using the existing package lists"
            run_as_root env DEBIAN_FRONTEND=noninteractive \
                apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
            ;;
        dnf) for program; do run_as_root dnf install --assumeyes "/usr/bin/$program"; done ;;
        pacman) run_as_root pacman --sync --needed --noconfirm "$@" ;;
        zypper) run_as_root zypper --non-interactive install "$@" ;;
        apk) run_as_root apk add "$@" ;;
        winget) winget install "$@" ;;
    esac
}
