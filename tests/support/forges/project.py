"""A stack's project, as a checkout of a repository on a forge."""

from tests.support.forges.world import TOKEN_VARIABLE


def give_login(stack, world):
    """Call it before the node starts."""
    stack.env[TOKEN_VARIABLE] = world.token()


def name_forge(stack, world):
    """Call it once the hub runs."""
    stack.api.AddForge(forge=world.forge)


def start_on(stack, world, files=None):
    """Starts the stack signed in, with `stack.project` a clone. Returns the Repository and the Checkout."""
    repository = world.create_repository(files)
    checkout = repository.clone_to(stack.project)
    (stack.user_home / ".gitconfig").write_text("[user]\n\tname = Test\n\temail = test@example.invalid\n")
    give_login(stack, world)
    stack.start_hub()
    name_forge(stack, world)
    stack.start_node()
    return repository, checkout
