"""The lighting world of Tham and Renaud."""
