from pawlwork.gate.verdict import Verdict

with_results = Verdict.with_results
