# A `command:` host for one skill: it loads if its description has the prompt's keyword.
# In the working folder, calls.log gets a line a call, and agent.settings says how long to
# wait. It is a shell script because the tests start it thousands of times.
. ./agent.settings
read -r request

field() {
    value=${request#*\""$1"\": \"}
    value=${value%%\"*}
}
field name && name=$value
field prompt && prompt=$value
field description && description=$value

echo "$name" >> calls.log
[ "$seconds" = 0 ] || sleep "$seconds"
loaded=
for word in invoice payroll; do
    case "$prompt|$description" in *$word*\|*$word*) loaded="\"$name\"" ;; esac
done
echo "{\"loaded\": [$loaded]}"
