# Commands for `--service`. Each starts an empty database on $PORT, with its files in $SERVICE_DIR.

fresh_redis() {
  exec "$(command -v redis-server || command -v valkey-server || echo redis-server)" \
    --port "$PORT" --dir "$SERVICE_DIR" --save '' --appendonly no
}

# fresh_postgres [USER [DATABASE]]: the user is a superuser, and any password is accepted.
fresh_postgres() {
  set -e
  user=${1:-postgres}
  database=${2:-$user}
  for folder in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin; do # where distributions keep the server off the PATH
    if [ -x "$folder/initdb" ]; then installed=$folder; fi
  done
  PATH=$PATH:${installed:-/usr/bin}

  # PostgreSQL will not run as root. In a user namespace that maps nobody, root passes for nobody.
  as_a_user=
  if [ "$(id -u)" = 0 ]; then as_a_user='unshare --user'; fi

  # Making a cluster takes a second, so one serves as the template for all the commands of a run.
  template=$TMPDIR/postgres-$user-$database
  if [ ! -d "$template" ]; then
    made=$(mktemp -d)
    $as_a_user initdb --pgdata "$made/data" --username "$user" --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
    if [ "$database" != postgres ]; then
      echo "create database \"$database\"" | $as_a_user postgres --single -F -D "$made/data" postgres >/dev/null
    fi
    ln -sn "$made/data" "$template" 2>/dev/null || true # another command may have been quicker
  fi
  cp -Rp "$template/." "$SERVICE_DIR/data"
  exec $as_a_user postgres -D "$SERVICE_DIR/data" -p "$PORT" -F -c unix_socket_directories= -c full_page_writes=off
}
