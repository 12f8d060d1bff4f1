#!/bin/sh
# Codex wants a login besides the variable. It gets one with the placeholder, once for each project.
credential=${CODEX_ACCESS_TOKEN:-${CODEX_API_KEY:-${OPENAI_API_KEY:-}}}
if [ -n "$credential" ] && ! grep -qsF -e "$credential" "${CODEX_HOME:-$HOME/.codex}/auth.json"; then
  kind=${CODEX_ACCESS_TOKEN:+access-token}
  printf '%s\n' "$credential" | codex login "--with-${kind:-api-key}" >&2 || exit
fi
# The check for updates and the plug-in catalogue would ask GitHub at each start, and the feature
# gates ab.chatgpt.com.
exec codex --sandbox danger-full-access -c analytics.enabled=false \
  -c check_for_update_on_startup=false -c features.plugins=false -c features.statsig_gates=false "$@"
