#!/usr/bin/env bash
# A sound card for machines without one: a private JACK server whose input hears its output.
#
#   tests/virtual-card.sh [--rate HZ] COMMAND...
#
# COMMAND finds it as PortAudio's default device, and the server's process id in VIRTUAL_CARD_PID.
# The exit status is COMMAND's, or 125 if there is no card. Debian: apt install jackd2 libportaudio2
set -u

give_up() { echo "virtual-card: $*" >&2; exit 125; }

rate=48000
if [[ ${1-} == --rate && $# -ge 2 ]]; then rate=$2; shift 2; fi
(($#)) || give_up "usage: $0 [--rate HZ] COMMAND..."
command -v jackd >/dev/null || give_up "jackd is not installed"

# JACK registers eight servers at most, and frees a killed one's entry only when its name comes back.
server=
for slot in a b c d; do
    exec {lock}>"/dev/shm/pnacq-card-$UID-$slot.lock"
    flock --nonblock "$lock" && server=pnacq-card-$slot && break
    exec {lock}>&-
done
[[ $server ]] || give_up "four cards are in use already"

work=$(mktemp -d) || give_up "no temporary folder"
# With this as its only device ALSA offers nothing, so no real speaker plays. An empty file crashes it.
echo 'pcm.nothing { type hw card 31 }' >"$work/asound.conf"
export ALSA_CONFIG_PATH=$work/asound.conf JACK_DEFAULT_SERVER=$server
export JACK_NO_START_SERVER=1 JACK_NO_AUDIO_RESERVATION=1

# In sync mode (-S) the server waits for a late client, so a busy machine loses no samples.
# Its own session keeps Ctrl-C from reaching it before COMMAND has finished.
# The options are short because jackd 1.9.21 crashes on their long forms.
setsid jackd -n "$server" -r -S -t 2000 -L 2 -d dummy -C 0 -P 0 -r "$rate" -p 1024 \
    </dev/null &>"$work/log" {lock}>&- &
export VIRTUAL_CARD_PID=$!

stop_server() {
    kill -TERM "$VIRTUAL_CARD_PID" && kill -CONT "$VIRTUAL_CARD_PID"
    for _ in {1..40}; do kill -0 "$VIRTUAL_CARD_PID" && sleep 0.05 || break; done
    kill -0 "$VIRTUAL_CARD_PID" && kill -KILL "$VIRTUAL_CARD_PID"
    wait "$VIRTUAL_CARD_PID"
    rm -rf "$work" /dev/shm/jack_sem."$UID"_"$server"_*
}
trap 'stop_server 2>/dev/null' EXIT

deadline=$((SECONDS + 20))
until [[ $(jack_lsp 2>/dev/null) == *loopback:playback_2* ]]; do
    if ((SECONDS > deadline)) || ! kill -0 "$VIRTUAL_CARD_PID" 2>/dev/null; then
        give_up "jackd did not start: $(tail -n 3 "$work/log")"
    fi
    sleep 0.05
done
"$@" {lock}>&-
