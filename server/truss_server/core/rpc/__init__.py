"""What every RPC has in common: admission, errors, retries."""
