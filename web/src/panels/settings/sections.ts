/** All but the first are for operators. */
export const SECTIONS = {
  general: "General",
  harnesses: "Harnesses",
  hosts: "Hosts",
  forges: "Forges",
  grants: "Grants",
  notifications: "Notifications",
  plugins: "Plugins",
  devices: "Devices",
};
export type SectionName = keyof typeof SECTIONS;
