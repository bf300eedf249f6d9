"""What the model tap recorded, and the exports of a trajectory."""
