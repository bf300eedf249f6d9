"""What a second opinion needs of a host: the diff, a scratch copy to work in, and the lines of its findings."""
