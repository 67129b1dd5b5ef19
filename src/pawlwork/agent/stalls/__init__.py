"""The stall police: rules that tell when an agent goes in circles, and what is done about it."""
