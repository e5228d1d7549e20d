#!/usr/bin/env bash
# A sound card for machines without one: a private audio server whose input hears its output.
#
#   tests/virtual-card.sh [--server jack|pulseaudio] [--rate HZ] [--slow-start] COMMAND...
#
# COMMAND finds it as PortAudio's default device, and the server's process id in VIRTUAL_CARD_PID.
# The exit status is COMMAND's, or 125 if there is no card. docs/sound-cards.md lists the packages.
# --rate is the server's own. PulseAudio converts to it unseen, so 16000 acts as a headset does.
# With --slow-start PulseAudio's first samples come up to 2 s late, as from a device that has to wake.
set -u

give_up() { echo "virtual-card: $*" >&2; exit 125; }

usage="usage: $0 [--server jack|pulseaudio] [--rate HZ] [--slow-start] COMMAND..."
server=jack rate=48000 prompt=1
while [[ ${1-} == --* ]]; do
    case $1 in
        --server) server=${2-}; shift 2 ;;
        --rate) rate=${2-}; shift 2 ;;
        --slow-start) prompt=0; shift ;;
        *) false ;;
    esac || give_up "$usage"
done
[[ $# -gt 0 && $server =~ ^(jack|pulseaudio)$ ]] || give_up "$usage"
[[ $prompt == 1 || $server == pulseaudio ]] || give_up "--slow-start needs --server pulseaudio"

work=$(mktemp -d) || give_up "no temporary folder"
# PortAudio finds nothing but this server, so no real speaker plays.
export ALSA_CONFIG_PATH=$work/asound.conf PULSE_SERVER=unix:$work/socket
export JACK_DEFAULT_SERVER=pnacq-none JACK_NO_START_SERVER=1 JACK_NO_AUDIO_RESERVATION=1
export VIRTUAL_CARD_PID=

# The server's own session keeps Ctrl-C from reaching it before COMMAND has finished.
launch() {
    HOME=$work XDG_RUNTIME_DIR=$work XDG_CONFIG_HOME=$work DBUS_SESSION_BUS_ADDRESS=unix:path=$work/none \
        DBUS_SYSTEM_BUS_ADDRESS=unix:path=$work/none setsid "$@" </dev/null &>"$work/log" 9>&- &
    VIRTUAL_CARD_PID=$!
}

start_jack() {
    # JACK registers eight servers at most, and frees a killed one's entry only when its name comes back.
    for slot in a b c d none; do
        [[ $slot != none ]] || give_up "four cards are in use already"
        exec 9>"/dev/shm/pnacq-card-$UID-$slot.lock"
        flock --nonblock 9 && break
    done
    JACK_DEFAULT_SERVER=pnacq-card-$slot
    echo 'pcm.nothing { type hw card 31 }' >"$ALSA_CONFIG_PATH" # An empty file crashes ALSA.
    # In sync mode (-S) the server waits for a late client, so a busy machine loses no samples.
    # The options are short because jackd 1.9.21 crashes on their long forms.
    launch jackd -n "$JACK_DEFAULT_SERVER" -r -S -t 2000 -L 2 -d dummy -C 0 -P 0 -r "$rate" -p 1024
}
jack_is_ready() { [[ $(jack_lsp) == *loopback:playback_2* ]]; }

start_pulseaudio() {
    printf '%s.default { type pulse }\n' pcm ctl >"$ALSA_CONFIG_PATH"
    # A null sink that may rewind sleeps for 2 s at a time while it is idle: that is the slow start.
    launch pulseaudio -n --daemonize=no --exit-idle-time=-1 --use-pid-file=no \
        -L "module-native-protocol-unix socket=$work/socket auth-anonymous=1" \
        -L "module-null-sink sink_name=loop rate=$rate norewinds=$prompt"
}
pulseaudio_is_ready() { pactl set-default-source loop.monitor; }

stop_server() {
    kill -TERM "$VIRTUAL_CARD_PID" && kill -CONT "$VIRTUAL_CARD_PID"
    for _ in {1..40}; do kill -0 "$VIRTUAL_CARD_PID" && sleep 0.05 || break; done
    kill -0 "$VIRTUAL_CARD_PID" && kill -KILL "$VIRTUAL_CARD_PID"
    wait "$VIRTUAL_CARD_PID"
    rm -rf "$work" /dev/shm/jack_sem."$UID"_"$JACK_DEFAULT_SERVER"_*
}
trap 'stop_server 2>/dev/null' EXIT

"start_$server"
deadline=$((SECONDS + 20))
until "${server}_is_ready" 2>/dev/null; do
    if ((SECONDS > deadline)) || ! kill -0 "$VIRTUAL_CARD_PID" 2>/dev/null; then
        give_up "$server did not start: $(tail -n 3 "$work/log")"
    fi
    sleep 0.05
done
"$@" 9>&-
