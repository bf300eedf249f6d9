/** +2 −1. A count that is zero or unknown is left out. */
export function LineCounts({ added, removed }: { added?: number; removed?: number }) {
  return (
    <span className="row end small">
      {!!added && <span className="green">+{added.toLocaleString("en")}</span>}
      {!!removed && <span className="red">−{removed.toLocaleString("en")}</span>}
    </span>
  );
}
