import { name, version } from '../../package.json';

export const PACKAGE_NAME: string = name;
export const PACKAGE_VERSION: string = version;
