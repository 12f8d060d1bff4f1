"""What the wide benchmark times. Each line is done several times over, and in this order.

{n} counts those times. `wide.Stage` fills in the other words in braces.
"""

# A method, a path below /api/v1, and perhaps a body.
CALLS = """\
GET health
GET containers
GET containers?detail=true
GET container?name={c}
GET container/confinement
GET image?name={image}
POST container/create image={image} name=called-{n} start:=false tty:=true cmd:=["sleep","999"]
POST container/start name=called-{n}
POST container/signal name=called-{n} signal:=28
POST container/resize name=called-{n} terminal_size:={{"rows":30,"columns":90}}
POST container/stop name=called-{n} timeout:=0
POST container/wait name=called-{n}
POST container/remove name=called-{n}
POST rule/allow container={c} destination=198.19.0.{n} protocol=tcp port:=5432
GET rules/active
POST rules/revoke nft_handle:={handle}
GET rules
GET rule/rule-{n}
POST rules/reload
POST project/rules project=/srv/{n} rule_file={rule_file}
POST rule/evaluate context:={{}}
POST rule/test expression=true context:={{}}
POST rule/explain target={site}
GET requests/rules
GET requests/rules/{request}
POST requests/rules/{request}/approve
POST requests/rules/{request}/revoke
POST requests/rules/{other_request}/reject
GET approvals
POST approvals/{question}/approve
POST approvals/{other_question}/deny
GET audit
GET audit/summary
GET audit/suggest?agent=agent7
POST secret/set name=CALLED{n} value=a-value-for-the-benchmark hosts:=["{site}"]
GET secrets
POST secret/remove name=CALLED{n}
GET ca/status
GET ca/bundle
GET proxy
GET proxy/intercept
GET dns
GET dns/cache
POST network/create name=called{n}
GET network?name=called{n}
GET networks
GET network/config
POST network/destroy name=called{n}
GET bridge
POST doctor"""

# The same below /v1, from inside a container.
AGENT_CALLS = """\
POST checkin
POST permissions/check action_type=network_call target=https://{site}/
GET refusals
POST requests/rules rule_file={rule_file}
GET requests/rules/{request}"""

SHIM_COMMANDS = """\
why
fetch https://{site}/
request asked.test"""

# The `container` commands that are the same as others are left out.
COMMANDS = """\
--help
daemon status
ps
inspect {c}
logs {c}
exec {c} true
run --image {image} -- true
container create --image {image} --name made-{n} -- sleep 999
stop made-{n} --timeout 0
rm made-{n}
grant {c} 198.19.1.{n}:5432
grants
revoke {handle}
revoke --container holder-{n}
rules list
rules check {rules}
rules test --expr true
rules reload
rules diff {rules}
explain --agent holder https://{site}/
dns test {site}
dns status
dns cache --entries
proxy status
log
log --blocked --agent agent7
log --summary
suggest --agent agent7
approvals
approve {question}
deny {other_question}
requests list
requests show {request}
requests approve {request}
requests revoke {request}
requests reject {other_request}
secret set TOKEN{n} --host {site} --from-env
secret list
secret rm TOKEN{n}
ca status
ca bundle
network list
network status
network create --name net{n}
network destroy --name net{n}
bridge status
doctor
compose agent
completions bash
recipe list
recipe show claude
init claude --force
trust --yes
allow host-{n}.test
policy"""
