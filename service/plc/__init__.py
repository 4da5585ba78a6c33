"""The Modbus TCP link to a PLC, and a simulated PLC."""
