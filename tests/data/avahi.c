// A libavahi-client that announces nothing. SoapyRemote's server exits where the real one finds no daemon.
#define RUNNING 2

const char *avahi_client_new(void) { return "client"; }
int avahi_client_get_state(void) { return RUNNING; }

#define NAMELESS(name) const char *avahi_client_get_##name(void) { return ""; }
NAMELESS(domain_name) NAMELESS(host_name) NAMELESS(host_name_fqdn) NAMELESS(version_string)

#define IDLE(name) void *avahi_##name(void) { return 0; }
IDLE(client_errno) IDLE(client_free) IDLE(entry_group_add_service_strlst) IDLE(entry_group_commit)
IDLE(entry_group_free) IDLE(entry_group_get_client) IDLE(entry_group_new) IDLE(service_browser_free)
IDLE(service_browser_get_client) IDLE(service_browser_new) IDLE(service_resolver_free) IDLE(service_resolver_new)
