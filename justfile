# The stack on a development cluster. See docs/kubernetes.md.

release := "pawlwork"
namespace := "pawlwork"

kubectl := "kubectl --namespace " + namespace
ours := "app.kubernetes.io/instance=" + release
jobs := ours + ",app.kubernetes.io/component=kb-init"

[private]
default:
    @{{ quote(just_executable()) }} --list --unsorted

# Build the image, bring everything up, and forward its ports until Ctrl-C
up:
    skaffold run --port-forward=user

# Show the pods, jobs and volumes
status:
    {{ kubectl }} get pods,jobs,persistentvolumeclaims --selector {{ ours }}

# Follow the logs of kb-init, mcp, support, web, worker, or a server
logs component:
    {{ kubectl }} logs --follow --prefix --tail 100 --max-log-requests 50 --selector {{ ours }},app.kubernetes.io/component={{ component }}

# Print PAWL_MCP_TOKEN, PAWL_SERVER_KEY, PAWL_OPERATOR_KEY, PAWL_WEB_TOKEN or PGPASSWORD
secret name:
    @{{ kubectl }} get secret {{ release }}-generated --output go-template='{{{{ .data.{{ name }} | base64decode | println }}'

# Delete the jobs of `pawl kb init`, and make them again
reinit:
    {{ kubectl }} delete jobs --selector {{ jobs }}
    helm get manifest {{ release }} --namespace {{ namespace }} | {{ kubectl }} apply --selector {{ jobs }} --filename -

# Remove everything but the volumes and the generated secrets
down:
    skaffold delete

# Remove those too
[confirm("Delete the knowledge base and the journal?")]
destroy: down
    {{ kubectl }} delete persistentvolumeclaims,secrets --selector {{ ours }}
