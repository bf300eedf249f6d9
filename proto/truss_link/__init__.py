"""What a hub and its nodes say to each other. It is not API: it changes freely, with the link's protocol number."""

# The number in a node's Hello. It rises only when an older node could not work with this hub.
LINK_PROTOCOL = 4
