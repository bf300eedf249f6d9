export function Logo({ width = 22 }: { width?: number }) {
  return (
    <svg className="purple" width={width} viewBox="0 0 22 16" fill="none" stroke="currentColor" aria-hidden="true">
      <path d="M1 14 6 2h10l5 12zM6 2l5 12 5-12" strokeWidth="1.6" strokeLinejoin="round" />
    </svg>
  );
}
